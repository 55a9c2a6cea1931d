/* Every chapter's part in putting the library together: what register_subsystems.c prepares when the library
 * is loaded, and what it connects to the engine when a rank starts (startup.h). */
#pragma once

/* Connects the chapters to library_engine, which has just been opened. Call with the global lock held. */
void library_connect_chapters(void);
