/* Attributes, info keys, error codes and integer handles, in numbers at which a quadratic cost misses the
 * deadline. */
#include "check.h"

#include <stdbool.h>

enum { MANY = 400000 };

static int numbers[MANY];
static intptr_t next_copied, next_deleted, deletion_step;

static int copy_in_order(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep)
{
    CHECK(comm != MPI_COMM_NULL && !state && key == numbers[(intptr_t)value]);
    CHECK_EQUAL((intptr_t)value, next_copied++);
    *(void **)copy = value;
    *keep = true;
    return MPI_SUCCESS;
}

static int delete_in_order(MPI_Comm comm, int key, void *value, void *state)
{
    CHECK(comm != MPI_COMM_NULL && !state && key == numbers[(intptr_t)value]);
    CHECK_EQUAL((intptr_t)value, next_deleted);
    next_deleted += deletion_step;
    return MPI_SUCCESS;
}

static void expect_deletions(intptr_t first, intptr_t step)
{
    next_deleted = first;
    deletion_step = step;
}

static void attributes(void)
{
    MPI_Comm comm, copy;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (intptr_t i = 0; i < MANY; i++) {
        MPI_Comm_create_keyval(copy_in_order, delete_in_order, &numbers[i], NULL);
        MPI_Comm_set_attr(comm, numbers[i], (void *)i);
    }
    MPI_Comm_dup(comm, &copy);
    CHECK_EQUAL(next_copied, MANY);
    for (intptr_t i = 0; i < MANY; i++) {
        void *value = NULL;
        int found = false;
        MPI_Comm_get_attr(copy, numbers[i], &value, &found);
        CHECK(found && value == (void *)i);
    }

    /* Setting an attribute again makes it the newest, so this reverses the order in which they are freed. */
    expect_deletions(MANY - 1, -1);
    for (intptr_t i = MANY - 1; i >= 0; i--)
        MPI_Comm_set_attr(copy, numbers[i], (void *)i);
    expect_deletions(0, 1);
    MPI_Comm_free(&copy);
    CHECK_EQUAL(next_deleted, MANY);

    expect_deletions(0, 1);
    for (int i = 0; i < MANY / 2; i++)
        MPI_Comm_delete_attr(comm, numbers[i]);
    expect_deletions(MANY - 1, -1);
    MPI_Comm_free(&comm);
    CHECK_EQUAL(next_deleted, MANY / 2 - 1);
    for (int i = 0; i < MANY; i++)
        MPI_Comm_free_keyval(&numbers[i]);
}

static const char *value_of(MPI_Comm comm, int key)
{
    const char *value = NULL;
    int found = false;
    MPI_Comm_get_attr(comm, key, &value, &found);
    return found ? value : "absent";
}

/* Notes the first letter of the value. While "old" is being deleted, it sets and deletes the same key. */
static int reuse_key(MPI_Comm comm, int key, void *value, void *deleted)
{
    strncat(deleted, value, 1);
    if (strcmp(value, "old") == 0) {
        MPI_Comm_set_attr(comm, key, "brief");
        CHECK(strcmp(value_of(comm, key), "brief") == 0);
        MPI_Comm_delete_attr(comm, key);
        CHECK(strcmp(value_of(comm, key), "old") == 0);
        MPI_Comm_set_attr(comm, key, "new");
    }
    return MPI_SUCCESS;
}

static void a_delete_callback_reuses_its_key(void)
{
    char deleted[8] = "";
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reuse_key, &key, deleted);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, "old");
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    CHECK(strcmp(value_of(MPI_COMM_SELF, key), "new") == 0);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    CHECK(strcmp(value_of(MPI_COMM_SELF, key), "absent") == 0 && strcmp(deleted, "obn") == 0);
    MPI_Comm_free_keyval(&key);
}

struct name {
    char text[MPI_MAX_INFO_KEY];
};

static struct name name_of(int number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%d", number);
    return name;
}

static void expect_key(MPI_Info info, int index, int number)
{
    struct name key;
    MPI_Info_get_nthkey(info, index, key.text);
    CHECK(strcmp(key.text, name_of(number).text) == 0);
}

static void info_keys(void)
{
    MPI_Info info, copy;
    MPI_Info_create(&info);
    for (int i = 0; i < MANY; i++)
        MPI_Info_set(info, name_of(i).text, name_of(-i).text);
    MPI_Info_dup(info, &copy);
    for (int i = 0; i < MANY; i++) {
        struct name value;
        int length = sizeof value.text, found = false;
        MPI_Info_get_string(copy, name_of(i).text, &length, value.text, &found);
        CHECK(found && strcmp(value.text, name_of(-i).text) == 0);
        expect_key(copy, 0, i);
        MPI_Info_delete(copy, name_of(i).text);
    }
    /* Deletes every other key while it goes through them. */
    for (int i = 0; i < MANY; i++) {
        expect_key(info, (i + 1) / 2, i);
        if (i % 2)
            MPI_Info_delete(info, name_of(i).text);
    }
    int count = 0;
    MPI_Info_get_nkeys(info, &count);
    CHECK_EQUAL(count, MANY / 2);
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

static void info_keys_keep_their_order(void)
{
    MPI_Info info;
    MPI_Info_create(&info);
    uint64_t seed = 1;
    int count = 0;
    for (int step = 0; step < 5000; step++) {
        if (count == 0 || random_below(&seed, 40) > (uint64_t)count) {
            numbers[count++] = step;
            MPI_Info_set(info, name_of(step).text, "");
        }
        int index = (int)random_below(&seed, count);
        expect_key(info, index, numbers[index]);
        if (step % 2) {
            index = (int)random_below(&seed, count--);
            MPI_Info_delete(info, name_of(numbers[index]).text);
            memmove(&numbers[index], &numbers[index + 1], (count - index) * sizeof *numbers);
        }
    }
    MPI_Info_free(&info);
}

static int last_used_code(void)
{
    int *code, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &code, &found);
    return *code;
}

static void error_codes(void)
{
    int before = last_used_code(), code;
    for (int i = 0; i < MANY; i++)
        MPI_Add_error_code(MPI_ERR_OTHER, &numbers[i]);
    CHECK_EQUAL(last_used_code(), before + MANY);
    /* The two free numbers are as far apart as can be. */
    for (int round = 0; round < MANY; round++) {
        MPI_Remove_error_code(numbers[0]);
        MPI_Remove_error_code(numbers[MANY - 1]);
        MPI_Add_error_code(MPI_ERR_OTHER, &code);
        CHECK_EQUAL(code, numbers[0]);
        MPI_Add_error_code(MPI_ERR_OTHER, &code);
        CHECK_EQUAL(code, numbers[MANY - 1]);
    }
    enum { SCRAMBLING_PRIME = 7919 };
    for (long i = 0; i < MANY; i++)
        MPI_Remove_error_code(numbers[i * SCRAMBLING_PRIME % MANY]);
    CHECK_EQUAL(last_used_code(), before);
    for (int i = 0; i < MANY; i++) {
        MPI_Add_error_class(&code);
        CHECK_EQUAL(code, numbers[i]);
    }
}

static void integer_handles(void)
{
    static MPI_Info infos[MANY];
    for (int i = 0; i < MANY; i++) {
        MPI_Info_create(&infos[i]);
        numbers[i] = MPI_Info_toint(infos[i]);
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Info_free(&infos[i]);
        MPI_Info_create(&infos[i]);
        CHECK_EQUAL(MPI_Info_toint(infos[i]), numbers[i]);
    }
    for (int i = 0; i < MANY; i++) {
        CHECK(MPI_Info_fromint(numbers[i]) == infos[i]);
        MPI_Info_free(&infos[i]);
    }
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {CASE(attributes),  CASE(a_delete_callback_reuses_its_key),
                                      CASE(info_keys),   CASE(info_keys_keep_their_order),
                                      CASE(error_codes), CASE(integer_handles)};
    return RUN_CASES(argc, argv, MPI_THREAD_SINGLE, cases);
}
