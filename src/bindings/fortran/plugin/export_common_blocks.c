/* A plugin that exports the names of the common blocks and nothing else; see ../common_blocks.c for why. The
 * names are indirect symbols: the loader asks for their addresses each time it binds a library to them. */
#define EXPORTED __attribute__((visibility("default")))

/* Set by whoever loads the plugin. */
EXPORTED void *exeunt_bound_addresses, *exeunt_bound_arguments;

/* C has indirect symbols only for functions, but the loader binds data to them as well. */
typedef void common_block(void);

__attribute__((used)) static common_block *find_addresses(void)
{
    return (common_block *)exeunt_bound_addresses;
}

__attribute__((used)) static common_block *find_arguments(void)
{
    return (common_block *)exeunt_bound_arguments;
}

EXPORTED common_block exeunt_addresses_ __attribute__((ifunc("find_addresses")));
EXPORTED common_block exeunt_arguments_ __attribute__((ifunc("find_arguments")));
