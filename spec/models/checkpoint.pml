/* The commit rule of spec/checkpoint.md, as in src/core/checkpoint: save.c, copy_repair.c and store.c.
 *
 * Each host has one rank, and holds the second copy of the rank before it. A failure may come between any two
 * steps. It ends the call at every rank, and may empty one host's store, as when a spare takes the host's place.
 * The ranks then restore, or save again without a restore, as a ULFM program may.
 *
 * Left out: the folder, ranks that move to another host that has a store, and failures of a slot's allocation,
 * which end a save as any failure does. Ids rise by one, so their random bits are not needed. */

#ifndef HOSTS
#define HOSTS 3
#endif
#ifndef SAVES
#define SAVES 3
#endif
#ifndef FAILURES
#define FAILURES 2
#endif

#define NONE 0
#define TORN 255 /* the contents of a slot that is being written */

#define NEXT(host) ((host + 1) % HOSTS)
#define BEFORE(host) ((host + HOSTS - 1) % HOSTS)

/* A store has two slots for each of its two copies. */
#define FIRST 0
#define SECOND 2
#define SLOT(host, copy, index) ((host) * 4 + copy + index)
#define HAS(host, copy, id) (label[SLOT(host, copy, 0)] == id || label[SLOT(host, copy, 1)] == id)
#define HOLDING(host, copy, id) SLOT(host, copy, (label[SLOT(host, copy, 0)] == id -> 0 : 1))
#define SPARING(host, copy, id) SLOT(host, copy, (id != NONE && label[SLOT(host, copy, 0)] == id -> 1 : 0))

byte label[HOSTS * 4], contents[HOSTS * 4];
byte record[HOSTS]; /* the commit records */

/* The steps of a rank, in their order. A collective lets a rank go on once all have come as far. */
#define IDLE 0
#define SAVE_RECORD_SPARED 1
#define SAVE_CLEAR_FIRST 2
#define SAVE_SEAL_FIRST 3
#define SAVE_CLEAR_SECOND 4
#define SAVE_SEAL_SECOND 5
#define SAVE_COMMIT 6
#define SAVE_RETURN 7
#define RESTORE_COMMIT 8
#define RESTORE_CLEAR_FIRST 9
#define RESTORE_SEAL_FIRST 10
#define RESTORE_CLEAR_SECOND 11
#define RESTORE_SEAL_SECOND 12
#define RESTORE_RETURN 13
#define RETURNED 14

byte step[HOSTS];
byte target[HOSTS]; /* the slot that the rank is writing */
byte id, spared;    /* of the call that is under way */
byte saves, failures;

#if HOSTS == 2
#define ALL_REACHED(wanted) (step[0] >= wanted && step[1] >= wanted)
#else
#define ALL_REACHED(wanted) (step[0] >= wanted && step[1] >= wanted && step[2] >= wanted)
#endif

/* For the assertions alone. */
byte promised;         /* the newest checkpoint with which a call has returned at some rank */
byte lost_hosts;       /* since then */
bool was_safe[SAVES + 1]; /* every copy of every part was sealed at some time */

hidden byte each, other, candidate, is_whole;

inline clear(host, copy, kept) {
    target[host] = SPARING(host, copy, kept);
    label[target[host]] = NONE;
    contents[target[host]] = TORN
}

inline seal(host, value) {
    contents[target[host]] = value;
    label[target[host]] = id;
    target[host] = 0;
    is_whole = true;
    for (each : 0 .. HOSTS - 1) {
        is_whole = is_whole && HAS(each, FIRST, id) && HAS(each, SECOND, id)
    }
    was_safe[id] = was_safe[id] || is_whole
}

inline newest_record_before(limit, result) {
    other = NONE;
    for (each : 0 .. HOSTS - 1) {
        other = (record[each] < limit && record[each] > other -> record[each] : other)
    }
    result = other
}

inline begin(first_step) {
    for (each : 0 .. HOSTS - 1) {
        step[each] = first_step;
        target[each] = 0
    }
}

inline begin_save() {
    saves++;
    id = saves;
    newest_record_before(TORN, spared);
    begin(SAVE_RECORD_SPARED)
}

inline begin_restore() {
    candidate = TORN;
    do
    :: newest_record_before(candidate, candidate);
       is_whole = true;
       for (each : 0 .. HOSTS - 1) {
           is_whole = is_whole && (HAS(each, FIRST, candidate) || HAS(NEXT(each), SECOND, candidate))
       }
       if
       :: candidate == NONE || is_whole -> break
       :: else
       fi
    od;
    id = candidate;
    spared = NONE;
    begin(RESTORE_COMMIT)
}

inline return_with_checkpoint(host) {
    promised = id;
    lost_hosts = 0;
    step[host] = RETURNED
}

active [HOSTS] proctype rank() {
    bool durability, validity, integrity;
end:
    do
    :: d_step { step[_pid] == SAVE_RECORD_SPARED -> record[_pid] = spared; step[_pid]++ }
    :: d_step { step[_pid] == SAVE_CLEAR_FIRST -> clear(_pid, FIRST, spared); step[_pid]++ }
    :: d_step { step[_pid] == SAVE_SEAL_FIRST -> seal(_pid, id); step[_pid]++ }
    :: d_step { step[_pid] == SAVE_CLEAR_SECOND -> clear(_pid, SECOND, spared); step[_pid]++ }
    :: d_step {
           step[_pid] == SAVE_SEAL_SECOND && ALL_REACHED(SAVE_SEAL_SECOND) ->
           seal(_pid, contents[HOLDING(BEFORE(_pid), FIRST, id)]);
           step[_pid]++
       }
    :: d_step { step[_pid] == SAVE_COMMIT && ALL_REACHED(SAVE_COMMIT) -> record[_pid] = id; step[_pid]++ }
    :: d_step { step[_pid] == SAVE_RETURN && ALL_REACHED(SAVE_RETURN) -> return_with_checkpoint(_pid) }

    :: d_step {
           step[_pid] == RESTORE_COMMIT ->
           record[_pid] = id;
           if
           :: id == NONE -> step[_pid] = RESTORE_RETURN
           :: id != NONE && HAS(_pid, FIRST, id) -> step[_pid] = RESTORE_CLEAR_SECOND
           :: else -> step[_pid]++
           fi
       }
    :: d_step { step[_pid] == RESTORE_CLEAR_FIRST -> clear(_pid, FIRST, id); step[_pid]++ }
    :: d_step { step[_pid] == RESTORE_SEAL_FIRST -> seal(_pid, contents[HOLDING(NEXT(_pid), SECOND, id)]); step[_pid]++ }
    :: d_step {
           step[_pid] == RESTORE_CLEAR_SECOND && ALL_REACHED(RESTORE_CLEAR_SECOND) ->
           if
           :: HAS(_pid, SECOND, id) -> step[_pid] = RESTORE_RETURN
           :: else -> clear(_pid, SECOND, id); step[_pid]++
           fi
       }
    :: d_step {
           step[_pid] == RESTORE_SEAL_SECOND ->
           seal(_pid, contents[HOLDING(BEFORE(_pid), FIRST, id)]);
           step[_pid]++
       }
    :: d_step {
           step[_pid] == RESTORE_RETURN && ALL_REACHED(RESTORE_RETURN) ->
           /* SAVE-4 and SAVE-5: the loss of one host takes back nothing that a call has returned with. */
           durability = lost_hosts > 1 || id >= promised;
           /* SAVE-3: a checkpoint that never counted is not restored. */
           validity = id == NONE || was_safe[id];
           /* SAVE-7: every rank gets its whole part of the same checkpoint. */
           integrity = id == NONE || contents[HOLDING(_pid, FIRST, id)] == id;
           assert(integrity);
           assert(validity);
           assert(durability);
           durability = false; validity = false; integrity = false;
           return_with_checkpoint(_pid)
       }
    od
}

inline lose_host(host) {
    for (each : 0 .. 3) {
        label[SLOT(host, each, 0)] = NONE;
        contents[SLOT(host, each, 0)] = NONE
    }
    record[host] = NONE;
    lost_hosts++
}

active proctype job() {
    bool is_idle = true;
end:
    do
    :: d_step { is_idle && saves < SAVES -> is_idle = false; begin_save(); skip }
    :: d_step { is_idle -> is_idle = false; begin_restore(); skip }
    :: d_step { !is_idle && ALL_REACHED(RETURNED) -> is_idle = true; id = NONE; spared = NONE; begin(IDLE); skip }
    :: atomic {
           failures < FAILURES ->
           d_step { failures++; is_idle = true; id = NONE; spared = NONE; begin(IDLE); skip };
           if
           :: skip
           :: d_step { lose_host(0) }
           :: d_step { lose_host(1) }
           :: d_step { HOSTS > 2 -> lose_host(HOSTS - 1) }
           fi
       }
    od
}
