/* How a quit spreads and terminates its scope without the help of mpiexec: src/ft/protocol/gossip.c, gossip_apply.c and node.c, and
 * src/core/termination/termination.c. Each process has an application thread and a service thread.
 *
 * Checked:
 *   reach        if one survivor has learned of a termination or a revocation, all have, and nobody in the termination's scope
 *                survives (DETECT-3). One has learned of it unless its author crashed, or several others did. Every
 *                survivor knows who is gone
 *   scope        a process is terminated only by a quit that has it in its scope (QUIT-6, QUIT-18)
 *   causality    no fact arrives before one that its author had logged
 *   one_role     no process runs both its exit handlers and its termination handler (QUIT-12)
 *   completion   a quitter that does not crash finishes its exit handlers, and all who end do exit (QUIT-12)
 *   accuracy     a process that left in order is not taken for failed, unless several have crashed
 *
 * The neighbours form a ring, as they do in worlds of up to five. A datagram may be lost any number of times, and so
 * may some acknowledgements. With DELAYS, one datagram at a time may be delayed, overtaken and delivered many times.
 *
 * Time is left out, by two assumptions. A process that flushes its log gives up only on neighbours that are gone: a
 * live one answers within the limit. Heartbeats are slow: they show nothing until the faults have stopped and
 * all gossip has come to rest.
 * Also left out: partitions, false suspicions, other worlds, MPI_Finalize, the expiry of revocations, and scopes that
 * take several facts. The policy is `continue`, under which a failure terminates nobody else.
 *
 * tests/spec/test_models.py has the configurations, and the bugs that it plants. */
#ifndef SIZE
#define SIZE 4 /* at most 5 */
#endif
#ifndef CRASHES
#define CRASHES 1
#endif
/* Ranks 0 and 1 may quit. Sets of ranks are bit masks, and a rank with an empty scope never quits. */
#ifndef SCOPE_0
#define SCOPE_0 5
#endif
#ifndef SCOPE_1
#define SCOPE_1 0
#endif
#ifndef REVOKER
#define REVOKER SIZE /* the rank that may revoke a communicator; SIZE for none */
#endif
#ifndef LOST_ACKNOWLEDGEMENTS
#define LOST_ACKNOWLEDGEMENTS 1
#endif
#ifndef DELAYS
#define DELAYS false
#endif
#ifndef FACTS_PER_DATAGRAM
#define FACTS_PER_DATAGRAM LOG_ROOM
#endif

#define BIT(n) (1 << (n))
#define HAS(set, n) (((set) >> (n)) & 1)
#define SCOPE(rank) ((rank) == 0 -> SCOPE_0 : ((rank) == 1 -> SCOPE_1 : 0))

/* Facts are numbers, and sets of facts are bit masks. */
#define SCOPE_FACT(rank) (rank)
#define REVOCATION 2
#define FAILURE(rank) (3 + (rank))
#define FACTS (3 + SIZE)
#define LOG_ROOM FACTS

mtype = { UNDECIDED, QUITTER, TERMINATED };

typedef Edge {
    bit exists;
    bit is_dropped; /* the peer is leaving, and needs no more news */
    byte acked   /* how much of the log the peer has acknowledged */
};

typedef Process {
    byte log[LOG_ROOM], log_length, logged;
    byte terminated, left; /* the ranks whose termination it knows, and those of them that have left */
    Edge edge[SIZE];
    mtype role = UNDECIDED;
    bit leaving, flushing, ran_exit_handlers, ran_termination_handler
};

typedef Datagram {
    bit exists, leaving;
    byte from, to;
    byte first, end /* it carries this part of its sender's log, which never changes */
};

Process process[SIZE];
Datagram delayed;
byte gone, crashed; /* `gone` are those that have exited or crashed */
byte crashes_left = CRASHES, losses_left = LOST_ACKNOWLEDGEMENTS;
bit is_calm; /* no more crashes, quits or revocations */

/* For the assertions only. */
byte published, logged_by_author[FACTS];

/* These hold nothing from one d_step to the next. */
hidden byte peer, above, below, position, fact, last, was_acked, survivors, heard;
hidden byte reach, scope, causality, one_role, completion, accuracy;

#define IS_PRESENT(p) (!HAS(gone, p))
#define SEVERAL_CRASHED ((crashed & (crashed - 1)) != 0)
#define IS_ACKED(p, q) (process[p].edge[q].is_dropped || process[p].edge[q].acked == process[p].log_length)
#define OWES(p, q) (process[p].edge[q].exists && !IS_ACKED(p, q))

inline remove_edge(p, q) {
    process[p].edge[q].exists = false;
    process[p].edge[q].is_dropped = false;
    process[p].edge[q].acked = 0
}

/* The nearest live rank on each side, or else p. */
inline find_neighbors(p) {
    above = (p + 1) % SIZE;
    do :: above != p && HAS(process[p].terminated, above) -> above = (above + 1) % SIZE :: else -> break od;
    below = (p + SIZE - 1) % SIZE;
    do :: below != p && HAS(process[p].terminated, below) -> below = (below + SIZE - 1) % SIZE :: else -> break od
}

/* gossip_choose_neighbors, and the part of gossip_settle that drops a former neighbour once it has the log. What can have no
 * effect is cleared, which makes for fewer states: an edge to a process that is gone, and the count of an is_dropped one. */
inline settle(p) {
    find_neighbors(p);
    for (peer : 0 .. SIZE - 1) {
        if
        :: IS_PRESENT(peer) && peer != p && (peer == above || peer == below) -> process[p].edge[peer].exists = true
        :: else -> if :: IS_ACKED(p, peer) -> remove_edge(p, peer) :: else fi
        fi;
        if :: process[p].edge[peer].is_dropped -> process[p].edge[peer].acked = 0 :: else fi
    };
    skip
}

/* The ranks whose termination the facts tell of. A process that knows of a termination does not log a second report of it. */
#define ENDS_IN(facts) (((facts) >> FAILURE(0)) | HAS(facts, SCOPE_FACT(0)) * SCOPE_0 | HAS(facts, SCOPE_FACT(1)) * SCOPE_1)
#define WITHOUT_FAILURES(facts) ((facts) & (BIT(FAILURE(0)) - 1))

/* facts_learn, of `fact`. */
inline learn(p) {
    if
    :: HAS(process[p].logged, fact) || (fact >= FAILURE(0) && HAS(process[p].terminated, fact - FAILURE(0)))
    :: else ->
        causality = (WITHOUT_FAILURES(logged_by_author[fact]) & ~process[p].logged) == 0 &&
                    (ENDS_IN(logged_by_author[fact]) & ~process[p].terminated) == 0;
        assert(causality);
        process[p].log[process[p].log_length] = fact;
        process[p].log_length++;
        process[p].logged = process[p].logged | BIT(fact);
        if
        :: fact < REVOCATION ->
            process[p].leaving = process[p].leaving || HAS(SCOPE(fact), p);
            process[p].left = process[p].left | (SCOPE(fact) & ~process[p].terminated)
        :: else
        fi;
        process[p].terminated = ENDS_IN(process[p].logged)
    fi
}

inline publish(p, new_fact) {
    fact = new_fact;
    if :: fact <= REVOCATION -> logged_by_author[fact] = process[p].logged :: else fi;
    published = published | BIT(fact);
    learn(p);
    settle(p)
}

/* on_facts and the end of node_receive, for the sender's log from `start` up to `last`. */
inline receive_facts(sender, receiver, start, sender_is_leaving) {
    was_acked = process[receiver].edge[sender].exists && IS_ACKED(receiver, sender);
    for (position : start .. last - 1) {
        fact = process[sender].log[position];
        learn(receiver)
    };
    if :: was_acked -> process[receiver].edge[sender].acked = process[receiver].log_length :: else fi;
    if
    :: sender_is_leaving && process[receiver].edge[sender].exists -> process[receiver].edge[sender].is_dropped = true
    :: else
    fi;
    settle(receiver)
}

/* gossip_on_ack and the end of node_receive. */
inline receive_acknowledgement(sender, receiver) {
    if
    :: IS_PRESENT(sender) && process[sender].edge[receiver].exists ->
        if :: last > process[sender].edge[receiver].acked -> process[sender].edge[receiver].acked = last :: else fi;
        process[sender].edge[receiver].is_dropped = process[sender].edge[receiver].is_dropped || process[receiver].leaving;
        settle(sender)
    :: else
    fi
}

/* The log stays only as long as a delayed datagram refers to it. */
inline forget_if_gone(p) {
    if
    :: HAS(gone, p) && !(delayed.exists && delayed.from == p) ->
        for (position : 0 .. LOG_ROOM - 1) { process[p].log[position] = 0 };
        process[p].log_length = 0
    :: else
    fi
}

inline exit_now(p) {
    completion = HAS(crashed, p) || process[p].role != QUITTER || process[p].ran_exit_handlers;
    assert(completion);
    gone = gone | BIT(p);
    for (peer : 0 .. SIZE - 1) { remove_edge(p, peer); remove_edge(peer, p) };
    process[p].logged = 0; process[p].terminated = 0; process[p].left = 0;
    process[p].role = UNDECIDED; process[p].leaving = false; process[p].flushing = false;
    process[p].ran_exit_handlers = false; process[p].ran_termination_handler = false;
    forget_if_gone(p)
}

inline check_roles(p) {
    one_role = !(process[p].ran_exit_handlers && process[p].ran_termination_handler);
    assert(one_role)
}

#define WAITS_FOR(p, q) ((q) < SIZE && OWES(p, q))
#define IS_FLUSHED(p) (!(WAITS_FOR(p, 0) || WAITS_FOR(p, 1) || WAITS_FOR(p, 2) || WAITS_FOR(p, 3) || WAITS_FOR(p, 4)))

/* termination_quit and termination_finish_exit. If the service thread has claimed the process, this thread parks. */
proctype application_thread(byte rank) {
end_claim:
    d_step { !is_calm && IS_PRESENT(rank) && process[rank].role == UNDECIDED -> process[rank].role = QUITTER };
end_announce:
    d_step { IS_PRESENT(rank) -> publish(rank, SCOPE_FACT(rank)) };
end_handlers:
    d_step { IS_PRESENT(rank) -> process[rank].ran_exit_handlers = true; check_roles(rank) };
end_flush:
    d_step { IS_PRESENT(rank) && IS_FLUSHED(rank) -> exit_now(rank) }
}

/* terminate_by_peer. If the application has claimed the process, the news changes nothing. */
proctype service_thread(byte rank) {
end_claim:
    d_step {
        process[rank].leaving && process[rank].role == UNDECIDED ->
        scope = HAS(ENDS_IN(WITHOUT_FAILURES(published)), rank);
        assert(scope);
        process[rank].role = TERMINATED
    };
end_flush:
    atomic {
        IS_PRESENT(rank) && IS_FLUSHED(rank) ->
        d_step { process[rank].ran_termination_handler = true; check_roles(rank); exit_now(rank) }
    }
}

#define FIRST_UNACKED process[from].edge[to].acked
#define END_OF_DATAGRAM (FIRST_UNACKED + FACTS_PER_DATAGRAM < process[from].log_length -> \
                         FIRST_UNACKED + FACTS_PER_DATAGRAM : process[from].log_length)
#define CAN_SEND OWES(from, to)
#define IS_DELAYED (delayed.exists && delayed.from == from && delayed.to == to)
/* Each running process sends heartbeats to the next live one. */
#define WATCHES (IS_PRESENT(from) && !process[from].leaving && !HAS(process[from].terminated, to) && \
                 (BETWEEN & ~process[from].terminated) == 0)
#define BETWEEN (from < to -> BIT(to) - BIT(from + 1) : BIT(SIZE) - BIT(from + 1) + BIT(to) - 1)

/* All that passes from one process to another. A datagram that is lost changes nothing, so it needs no step. */
proctype link(byte from, to) {
end:
    do
    :: d_step { CAN_SEND && losses_left > 0 -> /* its acknowledgement is lost */
           losses_left--;
           last = END_OF_DATAGRAM;
           receive_facts(from, to, FIRST_UNACKED, process[from].leaving)
       }
    :: d_step { CAN_SEND ->
           last = END_OF_DATAGRAM;
           receive_facts(from, to, FIRST_UNACKED, process[from].leaving);
           receive_acknowledgement(from, to)
       }
#if DELAYS
    :: d_step { CAN_SEND && !delayed.exists ->
           delayed.exists = true; delayed.from = from; delayed.to = to;
           delayed.first = FIRST_UNACKED; delayed.end = END_OF_DATAGRAM; delayed.leaving = process[from].leaving
       }
    :: d_step { IS_DELAYED && IS_PRESENT(to) ->
           last = delayed.end;
           receive_facts(from, to, delayed.first, delayed.leaving);
           receive_acknowledgement(from, to)
       }
    :: d_step { IS_DELAYED ->
           delayed.exists = false; delayed.from = 0; delayed.to = 0;
           delayed.first = 0; delayed.end = 0; delayed.leaving = false;
           forget_if_gone(from)
       }
#endif
    :: d_step { WATCHES && HAS(crashed, to) -> /* the kernel tells of a crash at any time */
           publish(from, FAILURE(to))
       }
    od
}

proctype crash(byte rank) {
end:
    d_step { crashes_left > 0 && IS_PRESENT(rank) -> crashes_left--; crashed = crashed | BIT(rank); exit_now(rank) }
}

proctype revoke(byte rank) {
end:
    d_step { !is_calm && IS_PRESENT(rank) && !process[rank].leaving -> publish(rank, REVOCATION) }
}

/* What a round of heartbeats shows. */
inline send_heartbeats() {
    has_news = false;
    for (from : 0 .. SIZE - 1) {
        for (to : 0 .. SIZE - 1) {
            if
            :: to != from && WATCHES && HAS(process[to].left, from) -> /* it has missed the news: gossip_add_temporary_peer */
                process[to].edge[from].exists = true;
                has_news = true
            :: to != from && WATCHES && HAS(gone, to) ->
                accuracy = SEVERAL_CRASHED;
                assert(accuracy);
                publish(from, FAILURE(to));
                has_news = true
            :: else
            fi
        }
    };
    skip
}

#define AUTHOR(f) ((f) == REVOCATION -> REVOKER : (f))

inline check_outcome() {
    survivors = (BIT(SIZE) - 1) & ~gone;
    for (fact : 0 .. REVOCATION) {
        heard = 0;
        for (peer : 0 .. SIZE - 1) { heard = heard | HAS(process[peer].logged, fact) * BIT(peer) };
        reach = !HAS(published, fact) || (heard == 0 && (HAS(crashed, AUTHOR(fact)) || SEVERAL_CRASHED)) ||
                (heard == survivors && (fact == REVOCATION || (SCOPE(fact) & survivors) == 0));
        assert(reach)
    };
    for (peer : 0 .. SIZE - 1) {
        reach = HAS(gone, peer) || process[peer].terminated == gone;
        assert(reach);
        completion = process[peer].role == UNDECIDED && !process[peer].leaving;
        assert(completion)
    };
    skip
}

init {
    byte from, to;
    bit has_news;
    atomic {
        for (from : 0 .. SIZE - 1) {
            d_step { settle(from) };
            run service_thread(from);
            run crash(from);
            if :: SCOPE(from) != 0 -> run application_thread(from) :: else fi;
            if :: from == REVOKER -> run revoke(from) :: else fi;
            for (to : 0 .. SIZE - 1) { if :: to != from -> run link(from, to) :: else fi }
        }
    };
    /* The faults may stop at any time. Otherwise a hang that a further one would release could not be seen. */
    d_step { is_calm = true; crashes_left = 0 };
    do
    :: timeout -> d_step { send_heartbeats() }; if :: !has_news -> break :: else fi
    od;
    skip;
    d_step { check_outcome() }
}
