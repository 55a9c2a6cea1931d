/* An ending spreads over a ring of neighbours. Two processes may quit at any time, and one process may crash between
 * any two steps; its neighbours then find it failed, which is an ending too. Each process decides once whether it
 * quits or is ended, and hands the news on before it exits.
 *
 * Checked: no process is left waiting (no invalid end state), and exactly the quitters run their handlers.
 * With -DPLANTED, a process that is ended exits without handing on. */
#define N 5
mtype = { running, quitter, ended };

mtype role[N] = running;
bool has_news[N], ran_handlers[N], has_crashed;

#define ABOVE ((_pid + 1) % N)
#define BELOW ((_pid + N - 1) % N)
#define MAY_CRASH \
    if :: atomic { !has_crashed -> has_crashed = true; has_news[ABOVE] = true; has_news[BELOW] = true; goto dead } :: skip fi

active [N] proctype process() {
    MAY_CRASH;
    if
    :: atomic { has_news[_pid] -> role[_pid] = ended }
    :: atomic { _pid < 2 -> role[_pid] = quitter }
    fi;
#ifdef PLANTED
    if :: role[_pid] == ended -> goto dead :: else fi;
#endif
    MAY_CRASH;
    has_news[ABOVE] = true;
    MAY_CRASH;
    has_news[BELOW] = true;
    MAY_CRASH;
    if :: role[_pid] == quitter -> ran_handlers[_pid] = true :: else fi;
    assert(ran_handlers[_pid] == (role[_pid] == quitter));
dead:
    skip
}
