/* Host names with ranges, such as n[01-16,20] or rack[1-2]n[1-4]. Any thread may call this. */
#pragma once

/* Returns NULL to go on, or what is wrong, allocated. */
typedef char *host_name_visitor(const char *name, void *context);

/* Visits each name in order, until one is wrong. Returns NULL, or a line that says why not, which the caller
 * frees. */
char *host_range_expand(const char *pattern, host_name_visitor *visit, void *context);
/* Like strsep with a comma, but for commas between brackets. */
char *host_range_next_item(char **rest);
