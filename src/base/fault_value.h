/* Reads the value of one key of a fault, and draws from the seed what is random in it. It keeps no state, so
 * any thread may call it. */
#pragma once

#include "base/fault_reader.h"

/* Stores it in the reader's fault, and may change `text`. False after a refusal. */
bool fault_value_read(struct fault_reader *reader, enum fault_key key, char *text);
