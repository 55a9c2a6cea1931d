/* The choice of a winner by MPIX_Quit_claim: spec/claim.md, src/ft/protocol/claim.c.
 *
 * MEMBERS    the size of the communicator
 * CLAIMANTS  a bit mask of those that may claim, each at any time
 * CRASHES    how many may crash, each at any step
 * LEAVERS    how many may come into the scope of another's quit. The others count such a member as terminated
 *            at any later time, and it goes on until it hears of that itself, or for ever if it has won
 *
 * A datagram stays in its slot for any length of time, which stands for loss and retransmission too. Nobody
 * quits after winning, since that would terminate every member. */

#ifndef CLAIMANTS
#define CLAIMANTS 255
#endif
#ifndef CRASHES
#define CRASHES 0
#endif
#ifndef LEAVERS
#define LEAVERS 0
#endif

#define BIT(rank) (1 << (rank))
#define HAS(set, rank) (((set) & BIT(rank)) != 0)
#define EVERYONE (BIT(MEMBERS) - 1)
#define NOBODY MEMBERS
#define EMPTY 0 /* a slot holds its datagram's subject plus one */

mtype = { IDLE, REQUESTING, WAITING, QUERYING, WON };

typedef Member {
    byte holder = NOBODY;  /* its record */
    byte lowest_arbiter;
    mtype stage = IDLE;    /* its own claim */
    byte arbiter;
    byte replaced = NOBODY;
    byte rivals;           /* those that are not yet out */
    byte terminated;       /* whom it counts as terminated */
    byte request[MEMBERS]; /* the datagrams between it, as a claimant, and each member */
    byte answer[MEMBERS];
    byte query[MEMBERS];
    byte denial[MEMBERS]
};

Member member[MEMBERS];
byte gone, left, crashes, leavers;
hidden byte i, uniqueness;

#define me member[claimant]
#define other member[peer]
#define RUNS(rank) (!HAS(gone, rank))
#define IS_CLAIMING (RUNS(claimant) && me.stage != IDLE && me.stage != WON)

inline ask_arbiter() {
    me.stage = REQUESTING;
    me.rivals = 0;
    me.request[me.arbiter] = me.replaced + 1
}

inline stop(rank) {
    member[rank].stage = IDLE;
    member[rank].holder = NOBODY;
    member[rank].lowest_arbiter = 0;
    member[rank].arbiter = 0;
    member[rank].replaced = NOBODY;
    member[rank].rivals = 0;
    member[rank].terminated = 0;
    for (i : 0 .. MEMBERS - 1) {
        member[rank].answer[i] = EMPTY;
        member[rank].denial[i] = EMPTY
    }
    gone = gone | BIT(rank)
}

/* What one member does by itself. */
proctype process(byte claimant) {
end:
    do
    :: d_step { RUNS(claimant) && HAS(CLAIMANTS, claimant) && me.stage == IDLE -> ask_arbiter() }
    :: d_step {
        IS_CLAIMING && me.arbiter < MEMBERS - 1 &&
            (HAS(me.terminated, me.arbiter) || me.arbiter < me.lowest_arbiter) ->
        me.arbiter++;
        ask_arbiter()
    }
    :: d_step { RUNS(claimant) && me.stage == WAITING && me.rivals == 0 -> ask_arbiter() }
    :: d_step {
        RUNS(claimant) && me.stage == QUERYING && me.rivals == 0 && me.arbiter >= me.lowest_arbiter ->
        for (i : 0 .. MEMBERS - 1) {
            uniqueness = member[i].stage != WON;
            assert(uniqueness)
        }
        me.stage = WON
    }
    :: d_step { RUNS(claimant) && crashes < CRASHES -> crashes++; stop(claimant) }
    :: d_step {
        RUNS(claimant) && !HAS(left, claimant) && leavers < LEAVERS ->
        leavers++;
        left = left | BIT(claimant)
    }
    :: d_step { RUNS(claimant) && HAS(left, claimant) && me.stage != WON -> stop(claimant) }
    od
}

/* What happens between a claimant and one member, which may be the same. */
proctype pair(byte claimant; byte peer) {
end:
    do
    :: d_step {
        IS_CLAIMING && peer != claimant && peer == me.arbiter && HAS(gone | left, peer) &&
            !HAS(me.terminated, peer) ->
        me.terminated = me.terminated | BIT(peer)
    }
    :: d_step {
        RUNS(claimant) && HAS(me.rivals, peer) && HAS(gone, peer) ->
        me.rivals = me.rivals & ~BIT(peer);
        me.replaced = (me.stage == WAITING -> peer : me.replaced)
    }
    :: d_step {
        RUNS(peer) && me.request[peer] != EMPTY ->
        if
        :: other.holder == NOBODY || other.holder == me.request[peer] - 1 -> other.holder = claimant
        :: else
        fi;
        me.request[peer] = EMPTY;
        me.answer[peer] = (RUNS(claimant) -> other.holder + 1 : EMPTY)
    }
    :: d_step {
        me.answer[peer] != EMPTY ->
        if
        :: me.stage == REQUESTING && peer == me.arbiter ->
            if
            :: me.answer[peer] - 1 != claimant ->
                me.stage = WAITING;
                me.rivals = BIT(me.answer[peer] - 1)
            :: else ->
                me.stage = QUERYING;
                me.rivals = (me.arbiter == 0 -> 0 : EVERYONE & ~BIT(claimant));
                for (i : 0 .. MEMBERS - 1) {
                    me.query[i] = (HAS(me.rivals, i) && RUNS(i) -> me.arbiter + 1 : EMPTY)
                }
            fi
        :: else
        fi;
        me.answer[peer] = EMPTY
    }
    /* A winner's answer changes nothing, so it is left out. */
    :: d_step {
        RUNS(peer) && me.query[peer] != EMPTY && other.stage != WON ->
        if
        :: other.lowest_arbiter < me.query[peer] - 1 -> other.lowest_arbiter = me.query[peer] - 1
        :: else
        fi;
        me.denial[peer] = (RUNS(claimant) -> me.query[peer] : EMPTY);
        me.query[peer] = EMPTY
    }
    :: d_step {
        me.denial[peer] != EMPTY ->
        if
        :: me.stage == QUERYING && me.denial[peer] - 1 == me.arbiter -> me.rivals = me.rivals & ~BIT(peer)
        :: else
        fi;
        me.denial[peer] = EMPTY
    }
    od
}

init {
    byte a, b;
    bool progress;
    atomic {
        for (a : 0 .. MEMBERS - 1) {
            run process(a);
            for (b : 0 .. MEMBERS - 1) {
                run pair(a, b)
            }
        }
    }
    /* When nothing more can happen, a claimant that still runs has a winner to wait for. */
    timeout;
    d_step {
        progress = (CLAIMANTS & EVERYONE & ~gone) == 0;
        for (a : 0 .. MEMBERS - 1) {
            progress = progress || member[a].stage == WON
        }
        assert(progress)
    }
}
