/* One round of agreement.md among three members, on a flat tree whose coordinator is the lowest member in the view.
 * Up to two members crash, between any two sends, and each survivor learns of each crash at its own time. A member
 * that has decided goes on answering.
 *
 * Checked: all decisions are equal, also those of members that then crash, and no live member is left undecided.
 * With -DPLANTED, a member forgets the proposal that it holds when its view changes. */
#define N 3
#define NONE 255
mtype = { contribution, proposal, acceptance, decision, question };

/* Kind, the sender's view, value, and whether the value is a held proposal. */
chan link[N * N] = [6] of { mtype, byte, byte, bool };
byte dead, crashes, decided_value = NONE;
bool decided[N];

#define BIT(member) (1 << (member))
#define ALL (BIT(N) - 1)
#define LEADER (!(view & 1) -> 0 : (!(view & 2) -> 1 : 2))
#define OTHERS (ALL & ~view & ~BIT(_pid))

inline send(to, what, sent_value, is_held) {
    if
    :: crashes < 2 -> crashes++; dead = dead | BIT(_pid); goto finish
    :: true -> link[_pid * N + to] ! what, view, sent_value, is_held
    fi
}

inline send_to_others(what, sent_value) {
    for (i : 0 .. N - 1) {
        if :: OTHERS & BIT(i) -> send(i, what, sent_value, false) :: else fi
    }
}

inline decide(chosen) {
    assert(decided_value == NONE || decided_value == chosen);
    decided_value = chosen;
    held = chosen;
    decided[_pid] = true;
    if :: LEADER == _pid -> send_to_others(decision, held) :: else fi;
    for (i : 0 .. N - 1) {
        if :: asked & BIT(i) && LEADER != _pid -> send(i, decision, held, false) :: else fi
    }
}

inline gather() {
    proposing = false;
    tally = (held == NONE -> BIT(_pid) : held);
    settled = held != NONE;
    awaited = OTHERS;
    if :: LEADER != _pid -> send(LEADER, contribution, tally, settled) :: else fi
}

inline lead() {
    if
    :: LEADER == _pid && !decided[_pid] && !awaited && !proposing ->
        held = tally; proposing = true; awaited = OTHERS; send_to_others(proposal, held)
    :: else
    fi;
    if :: LEADER == _pid && !decided[_pid] && !awaited && proposing -> decide(held) :: else fi
}

/* A contribution from a later view waits until this member has that view. */
#define CAN_TAKE(from) (!(view & BIT(from)) && nempty(link[from * N + _pid]) && \
    (decided[_pid] || !link[from * N + _pid] ? [contribution, _, _, _] || link[from * N + _pid] ? [contribution, eval(view), _, _] || \
     (view && link[from * N + _pid] ? [contribution, 0, _, _])))

inline take(from) {
    link[from * N + _pid] ? kind, their_view, value, is_settled;
    if
    :: decided[_pid] -> if :: kind != decision && kind != acceptance -> send(from, decision, held, false) :: else fi
    :: !decided[_pid] ->
        if
        :: kind == decision -> decide(value)
        :: kind == question -> asked = asked | BIT(from)
        :: kind == contribution && their_view == view && !proposing ->
            awaited = awaited & ~BIT(from);
            if
            :: is_settled && !settled -> tally = value; settled = true
            :: !is_settled && !settled -> tally = tally | value
            :: else
            fi
        :: kind == proposal && their_view == view -> held = value; send(from, acceptance, 0, false)
        :: kind == acceptance && their_view == view && proposing -> awaited = awaited & ~BIT(from)
        :: else
        fi
    fi;
    kind = 0; their_view = 0; value = 0; is_settled = false;
    lead()
}

inline learn(member) {
    view = view | BIT(member);
    if
    :: !decided[_pid] ->
#ifdef PLANTED
        held = NONE;
#endif
        if :: LEADER == _pid -> send_to_others(question, 0) :: else fi;
        gather();
        lead()
    :: else
    fi
}

active [N] proctype member_process() {
    byte view, held = NONE, tally, awaited, asked, their_view, value, i;
    bool settled, proposing, is_settled;
    mtype kind;
    atomic { gather() };
end:
    do
    :: atomic { CAN_TAKE(0) -> take(0); i = 0 }
    :: atomic { CAN_TAKE(1) -> take(1); i = 0 }
    :: atomic { CAN_TAKE(2) -> take(2); i = 0 }
    :: atomic { dead & ~view & 1 -> learn(0); i = 0 }
    :: atomic { dead & ~view & 2 -> learn(1); i = 0 }
    :: atomic { dead & ~view & 4 -> learn(2); i = 0 }
    :: atomic { crashes < 2 -> crashes++; dead = dead | BIT(_pid); goto finish }
    :: timeout -> assert(decided[_pid]); break
    od;
finish:
    skip
}
