/* How the library is put together: library.c has every module's part in that, in order. */
#pragma once

#include "core/engine/library_engine.h"

/* Connects the chapters to library_engine, which has just been opened. Call with the global lock held. */
void library_connect_chapters(void);
