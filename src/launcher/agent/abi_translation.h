/* Makes a rank that was built for MPICH's ABI load Exeunt's translation of it, as the setting --abi says.
 * Only the main thread may call. */
#pragma once

#include "launcher/common/string_list.h"

/* Changes the environment of a rank that is to run `program` in `folder`. Returns NULL, or why the rank
 * cannot be started, which the caller frees. */
char *abi_translation_prepare(struct string_list *environment, const char *program, const char *folder);
