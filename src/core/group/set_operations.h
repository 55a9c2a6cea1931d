/* Groups that are made from other groups. Call with the global lock held. */
#pragma once

#include "core/group/group.h"

int group_union(struct group *first, struct group *second, struct group **result);
int group_intersection(struct group *first, struct group *second, struct group **result);
int group_difference(struct group *first, struct group *second, struct group **result);
int group_include(struct group *group, int count, const int *ranks, struct group **result);
int group_exclude(struct group *group, int count, const int *ranks, struct group **result);
int group_include_ranges(struct group *group, int count, int ranges[][3], struct group **result);
int group_exclude_ranges(struct group *group, int count, int ranges[][3], struct group **result);
