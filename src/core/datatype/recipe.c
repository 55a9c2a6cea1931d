#include "core/datatype/recipe.h"

void recipe_record(struct builder *builder, int combiner, const struct recipe_argument *arguments,
                   size_t count, MPI_Count ingredients)
{
    struct recipe *recipe = builder_allocate(builder, sizeof *recipe, ingredients, sizeof(struct datatype *));
    if (!recipe)
        return;
    builder->datatype->recipe = recipe;
    recipe->combiner = combiner;
    for (enum recipe_array array = 0; array < RECIPE_ARRAYS; array++) {
        MPI_Count length = 0;
        for (size_t i = 0; i < count; i++)
            length = builder_add(builder, length, arguments[i].array == array ? arguments[i].length : 0);
        MPI_Count *next = length ? builder_allocate(builder, 0, length, sizeof *next) : NULL;
        recipe->numbers[array] = next;
        recipe->lengths[array] = length;
        for (size_t i = 0; next && i < count; i++)
            for (MPI_Count j = 0; arguments[i].array == array && j < arguments[i].length; j++)
                *next++ = counts_at(arguments[i].values, j);
    }
}

void recipe_add_ingredient(struct builder *builder, struct datatype *ingredient)
{
    struct recipe *recipe = builder->datatype->recipe;
    if (!recipe)
        return;
    datatype_retain(ingredient);
    recipe->datatypes[recipe->datatype_count++] = ingredient;
}

struct builder recipe_derive(int combiner, const struct recipe_argument *arguments, size_t count,
                             struct datatype *oldtype)
{
    struct builder builder = builder_start();
    recipe_record(&builder, combiner, arguments, count, 1);
    recipe_add_ingredient(&builder, oldtype);
    builder_inherit_types(&builder, oldtype);
    return builder;
}
