/* The application's own sleeps and signals in a deterministic run. Those of the thread that takes turns are
 * redirected (base/deterministic/redirect.h), in the program and in the libraries that it has loaded. Its
 * clocks stay real. */
#pragma once

/* It may be repeated, for libraries that were loaded later. */
void program_calls_redirect(void);
