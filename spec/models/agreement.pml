/* The agreement protocol of src/ft/protocol/agreement.c. The labels and inlines have the names of the functions there.
 *
 * Checked:
 *   uniformity   all decisions of a round are equal, also those of members that then crash (AGREE-1)
 *   validity     a decision combines exactly the members that are not absent, those are known to the decider to have
 *                crashed, and it reports a failure exactly if a contributor had not acknowledged one (AGREE-2)
 *   termination  when nothing more can happen, every survivor has decided every round, and has closed (AGREE-3);
 *                a search for non-progress cycles shows that every run comes to that point
 *   closing      a member forgets its last decision only when all others have it or have crashed (AGREE-5)
 *
 * Links are FIFO. A member may learn of a crash at any time, and then drops what is left on that link, unless the
 * transport had promised to deliver it. So a crash between two steps also stands for a crash between any two sends of
 * the step before. Only before a send that may be promised does a member need to crash within a step.
 *
 * Left out: members that leave without failing, a failure that is known but not acknowledged when a round starts,
 * ends that are noted in a batch, collisions of view digests, round numbers that wrap, and more than four members.
 * tests/c/test_agreement.c runs the code itself in larger groups.
 *
 * tests/spec/test_models.py has the configurations, and the bugs that it plants. */
#ifndef MEMBERS
#define MEMBERS 3 /* at most 4. With 4, member 1 is an inner node of the tree */
#endif
#ifndef CRASHES
#define CRASHES 2
#endif
#ifndef ROUNDS
#define ROUNDS 1 /* at most 2 */
#endif
#ifndef CLOSES
#define CLOSES false /* the communicator is freed after the last round */
#endif
#ifndef ONE_HOST
#define ONE_HOST false /* the transport may promise that a message arrives before the news of its sender's crash */
#endif
#define FAN_OUT 2
#ifndef LINK_ROOM
#define LINK_ROOM 7 /* an assertion fails if a configuration needs more */
#endif

/* Sets of members are bit masks. */
#define BIT(m) (1 << (m))
#define HAS(set, m) (((set) >> (m)) & 1)
#define COUNT(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3))
#define EVERYONE (BIT(MEMBERS) - 1)

/* A value is one number: the contributors, which stand for their flags, then the absent members, then whether a
 * failure was not acknowledged. Two contributions are combined by a bitwise OR. */
#define CONTRIBUTORS(value) ((value) & 15)
#define ABSENT(value) (((value) >> 4) & 15)
#define AS_ABSENT(set) ((set) << 4)
#define UNACKNOWLEDGED 256

mtype = { CONTRIBUTION, PROPOSAL, SILENT_PROPOSAL, ACCEPTANCE, DECISION, QUESTION };
mtype = { IDLE, GATHERING, CONTRIBUTED, PROPOSING, ACCEPTED, CLOSED };

typedef Message {
    mtype kind;
    byte sender, round, view;
    short value;
    bit closing;
    bit is_proposal; /* the contribution is a proposal that its sender held */
    bit is_promised  /* by the transport */
};

typedef Machine {
    mtype phase = IDLE;
    byte round;   /* how many it has decided */
    byte view;    /* the members whose crash it knows */
    byte awaited; /* children */
    short own, tally, held, decision;
    bit tally_is_proposal, partner_served, closing
};

Machine member[MEMBERS];
chan link[MEMBERS * MEMBERS] = [LINK_ROOM] of { Message };
/* Requests that came before their round or view, or are not yet answered. */
chan kept[MEMBERS] = [LINK_ROOM] of { Message };
byte crashed, crashes_left = CRASHES;

/* For the assertions only. */
short first_decision[ROUNDS];
byte acknowledged[ROUNDS * MEMBERS];

/* These hold nothing from one d_step to the next. */
hidden Message outgoing, request;
hidden byte peer, count, kept_count, unacknowledged;
hidden byte uniformity, validity, termination, all_have_the_last_decision;

#define self _pid
#define me member[self]
#define LINK(from, to) link[(from) * MEMBERS + (to)]
#define IS_RUNNING (me.phase != IDLE && me.phase != CLOSED)
#define IS_REQUEST(message) (message.kind == CONTRIBUTION || message.kind == QUESTION)
#define IS_OUTDATED(message) (COUNT(message.view) <= COUNT(me.view) && message.view != me.view)
#define IS_DUE(message) (message.kind == CONTRIBUTION && me.phase == GATHERING && message.round == me.round && \
                         message.closing == me.closing && message.view == me.view)

/* The tree of agreement_view.c. When two members are left, each is the other's child, and both coordinate. */
#define LIVE (MEMBERS - COUNT(me.view))
#define POSITION(m) ((m) - COUNT(me.view & (BIT(m) - 1)))
#define IS_PAIR (LIVE == 2)
#define COORDINATES (POSITION(self) == 0 || IS_PAIR)
#define IS_ABOVE(upper, lower) (POSITION(lower) > 0 && (POSITION(lower) - 1) / FAN_OUT == POSITION(upper))
#define IS_OTHER(m) ((m) != self && !HAS(me.view, m))
#define IS_CHILD(m) (IS_OTHER(m) && (IS_PAIR || IS_ABOVE(self, m)))
#define IS_PARENT(m) (IS_OTHER(m) && IS_ABOVE(m, self))
#define IS_LEAF(m) (POSITION(m) * FAN_OUT + 1 >= LIVE)

inline transmit(to) {
    if
    :: !HAS(crashed, to) -> assert(nfull(LINK(self, to))); LINK(self, to) ! outgoing
    :: else
    fi
}

/* Fields that the receiver does not read are left zero, which makes for fewer states. */
inline send_value(to, what, content, promised) {
    outgoing.kind = what;
    outgoing.sender = self;
    outgoing.round = me.round - (what == DECISION);
    outgoing.view = (what == DECISION -> 0 : me.view);
    outgoing.value = content;
    outgoing.closing = me.closing && (what != DECISION || me.phase == CLOSED);
    outgoing.is_proposal = what == CONTRIBUTION && me.tally_is_proposal;
    outgoing.is_promised = promised;
    transmit(to)
}

#define send_to_each(IS_RECEIVER, what, content) \
    for (peer : 0 .. MEMBERS - 1) { if :: IS_RECEIVER -> send_value(peer, what, content, false) :: else fi }

inline count_contribution(message) {
    me.awaited = me.awaited & ~BIT(message.sender);
    if
    :: message.is_proposal && (!me.tally_is_proposal || message.sender < self) ->
        me.tally = message.value;
        me.tally_is_proposal = true
    :: !message.is_proposal && !me.tally_is_proposal -> me.tally = me.tally | message.value
    :: else
    fi
}

inline read_kept() {
    for (count : 1 .. kept_count) {
        kept[self] ? request;
        if
        :: IS_DUE(request) -> count_contribution(request)
        :: !IS_DUE(request) && !IS_OUTDATED(request) -> kept[self] ! request
        :: else
        fi
    }
}

inline answer_kept() {
    for (count : 1 .. kept_count) {
        kept[self] ? request;
        if
        :: request.round == me.round - 1 -> send_value(request.sender, DECISION, me.decision, false)
        :: else -> kept[self] ! request
        fi
    }
}

inline check_decision(decided) {
    uniformity = first_decision[me.round] == 0 || first_decision[me.round] == decided;
    assert(uniformity);
    first_decision[me.round] = decided;
    unacknowledged = 0;
    for (peer : 0 .. MEMBERS - 1) {
        if
        :: HAS(decided, peer) ->
            unacknowledged = unacknowledged | (ABSENT(decided) & ~acknowledged[me.round * MEMBERS + peer])
        :: else
        fi
    };
    validity = CONTRIBUTORS(decided) == (EVERYONE & ~ABSENT(decided)) && (ABSENT(decided) & ~me.view) == 0 &&
               ((decided & UNACKNOWLEDGED) != 0) == (unacknowledged != 0);
    assert(validity)
}

inline check_closing() {
    for (peer : 0 .. MEMBERS - 1) {
        all_have_the_last_decision = HAS(crashed, peer) || member[peer].round >= ROUNDS;
        assert(all_have_the_last_decision)
    }
}

inline forget_round(m) {
    member[m].awaited = 0;
    member[m].own = 0;
    member[m].tally = 0;
    member[m].held = 0;
    member[m].tally_is_proposal = false;
    member[m].partner_served = false
}

inline discard(channel) {
    do :: nempty(channel) -> channel ? request :: empty(channel) -> break od
}

inline crash(m) {
    crashes_left--;
    crashed = crashed | BIT(m);
    forget_round(m);
    member[m].phase = CLOSED;
    member[m].round = 0;
    member[m].view = 0;
    member[m].decision = 0;
    member[m].closing = false;
    discard(kept[m]);
    for (peer : 0 .. MEMBERS - 1) { discard(LINK(peer, m)) }
}

/* Before a send whose result the code looks at. */
inline ask_transport() {
    if
    :: is_promised = false
    :: ONE_HOST -> is_promised = true
    :: ONE_HOST && crashes_left > 0 -> d_step { crash(self); skip }; goto end_of_step
    fi
}

#define IS_ALIVE (!HAS(crashed, self))
#define CAN_RECEIVE(m) ((m) < MEMBERS && IS_ALIVE && len(LINK(m, self)) > 0)
/* A member that takes no more steps cannot be told from a crashed one, so it crashes only when another learns of it. */
#define CAN_LEARN(m) ((m) < MEMBERS && IS_ALIVE && IS_OTHER(m) && (HAS(crashed, m) || crashes_left > 0) && \
                      !(LINK(m, self) ?? [_, _, _, _, _, _, _, true]))

active [MEMBERS] proctype agreement() {
    Message incoming;
    byte other;
    short value;
    bit is_promised;
end:
    atomic {
        if
        :: IS_ALIVE && me.phase == IDLE && me.round < ROUNDS + CLOSES -> goto start
        :: CAN_RECEIVE(0) -> other = 0; goto receive
        :: CAN_RECEIVE(1) -> other = 1; goto receive
        :: CAN_RECEIVE(2) -> other = 2; goto receive
        :: CAN_RECEIVE(3) -> other = 3; goto receive
        :: CAN_LEARN(0) -> other = 0; goto note_termination
        :: CAN_LEARN(1) -> other = 1; goto note_termination
        :: CAN_LEARN(2) -> other = 2; goto note_termination
        :: CAN_LEARN(3) -> other = 3; goto note_termination
        fi;

    start: /* The application has acknowledged the failures that it knows. */
        if
        :: me.round < ROUNDS -> acknowledged[me.round * MEMBERS + self] = me.view; me.own = BIT(self)
        :: else -> me.closing = true
        fi;
        goto gather;

    note_termination:
        skip;
        d_step {
            if :: !HAS(crashed, other) -> crash(other) :: else fi;
            discard(LINK(other, self));
            me.view = me.view | BIT(other);
            if
            :: IS_RUNNING ->
                me.own = (me.closing -> 0 : me.own | UNACKNOWLEDGED);
                send_to_each(IS_CHILD(peer), QUESTION, 0)
            :: else
            fi;
            skip
        };
        if :: IS_RUNNING -> goto gather :: else -> goto end_of_step fi;

    receive:
        LINK(other, self) ? incoming;
        incoming.is_promised = false;
        if
        :: me.phase == CLOSED -> /* agreement_answer_closed */
            if
            :: incoming.closing && IS_REQUEST(incoming) -> d_step { send_value(other, DECISION, 0, false); skip }
            :: else
            fi
        :: me.phase != CLOSED && incoming.round == me.round - 1 ->
            if
            :: IS_REQUEST(incoming) || incoming.kind == PROPOSAL ->
                d_step { send_value(other, DECISION, me.decision, false); skip }
            :: else
            fi
        :: IS_DUE(incoming) -> d_step { count_contribution(incoming); skip }; goto pass_on_tally
        :: me.phase != CLOSED && incoming.round >= me.round && IS_REQUEST(incoming) && !IS_DUE(incoming) ->
            assert(incoming.round <= me.round + 1 && len(kept[self]) < LINK_ROOM);
            if :: !IS_OUTDATED(incoming) -> kept[self] !! incoming :: else fi
        :: IS_RUNNING && incoming.round == me.round && !IS_REQUEST(incoming) && incoming.closing == me.closing ->
            goto receive_in_round
        :: else
        fi;
        goto end_of_step;

    receive_in_round:
        value = incoming.value;
        if
        :: incoming.kind == DECISION -> goto decide
        :: incoming.kind == SILENT_PROPOSAL -> me.held = value
        :: incoming.kind == PROPOSAL && incoming.view == me.view && IS_PAIR ->
            d_step { send_value(other, ACCEPTANCE, 0, false); skip }
        :: incoming.kind == PROPOSAL && incoming.view == me.view && !IS_PAIR && me.phase == CONTRIBUTED -> goto propose
        :: incoming.kind == ACCEPTANCE && incoming.view == me.view && me.phase == PROPOSING ->
            me.awaited = me.awaited & ~BIT(other);
            goto pass_on_acceptance
        :: else
        fi;
        goto end_of_step;

    gather:
        if :: IS_PAIR -> ask_transport() :: else -> is_promised = false fi;
        d_step {
            me.tally_is_proposal = me.held != 0;
            me.tally = (me.tally_is_proposal -> me.held : me.own);
            me.phase = GATHERING;
            me.partner_served = is_promised;
            me.awaited = 0;
            for (peer : 0 .. MEMBERS - 1) {
                if :: IS_CHILD(peer) -> me.awaited = me.awaited | BIT(peer) :: else fi;
                if :: IS_CHILD(peer) && IS_PAIR -> send_value(peer, CONTRIBUTION, me.tally, is_promised) :: else fi
            };
            kept_count = len(kept[self]);
            read_kept();
            skip
        };

    pass_on_tally:
        if
        :: me.awaited != 0 -> goto end_of_step
        :: me.awaited == 0 && !COORDINATES ->
            d_step {
                me.phase = CONTRIBUTED;
                send_to_each(IS_PARENT(peer), CONTRIBUTION, me.tally);
                me.tally = 0
            };
            goto end_of_step
        :: me.awaited == 0 && COORDINATES && me.closing -> value = 0; goto decide
        :: else -> value = (me.tally_is_proposal -> me.tally : me.tally | AS_ABSENT(me.view))
        fi;

    propose:
        me.held = value;
        me.tally = 0;
        me.phase = PROPOSING;
        for (other : 0 .. MEMBERS - 1) {
            if
            :: IS_CHILD(other) ->
                if /* propose_silently */
                :: IS_PAIR -> is_promised = me.partner_served
                :: !IS_PAIR && ONE_HOST && POSITION(self) == 0 && IS_LEAF(other) ->
                    ask_transport();
                    d_step { send_value(other, SILENT_PROPOSAL, me.held, is_promised); skip }
                :: else -> is_promised = false
                fi;
                if
                :: !is_promised ->
                    d_step { me.awaited = me.awaited | BIT(other); send_value(other, PROPOSAL, me.held, false); skip }
                :: else
                fi
            :: else
            fi
        };

    pass_on_acceptance:
        if
        :: me.awaited != 0 -> goto end_of_step
        :: me.awaited == 0 && !COORDINATES ->
            d_step { me.phase = ACCEPTED; send_to_each(IS_PARENT(peer), ACCEPTANCE, 0); skip };
            goto end_of_step
        :: else -> value = me.held
        fi;

    decide:
        me.decision = value;
        d_step {
            if :: me.closing -> check_closing() :: else -> check_decision(value) fi;
            me.round++;
            me.phase = (me.closing -> CLOSED : IDLE);
            send_to_each(IS_CHILD(peer) && !me.partner_served, DECISION, me.decision);
            kept_count = len(kept[self]);
            answer_kept();
            forget_round(self)
        };

    end_of_step:
        other = 0;
        d_step {
            value = 0; is_promised = false;
            incoming.kind = 0; incoming.sender = 0; incoming.round = 0; incoming.view = 0; incoming.value = 0;
            incoming.closing = false; incoming.is_proposal = false
        }
    };
    goto end
}

/* The crashes may stop at any time. Otherwise a hang that a further crash would release could not be seen. */
active proctype observer() {
    crashes_left = 0;
    timeout;
    d_step {
        for (peer : 0 .. MEMBERS - 1) {
            termination = HAS(crashed, peer) || member[peer].round == ROUNDS + CLOSES;
            assert(termination)
        };
        skip
    }
}
