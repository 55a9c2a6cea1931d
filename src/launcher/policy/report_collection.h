/* The part of the job's state that belongs to rank_reports.c. */
#pragma once

struct job;

enum report_depth {
    REPORT_CALLS,  /* with their source lines */
    REPORT_STACKS, /* and the stack of each thread */
};

enum report_answer {
    ANSWER_NOT_ASKED, /* it had not got through MPI_Init */
    ANSWER_AWAITED,
    ANSWER_PROVISIONAL, /* it seems to compute */
    ANSWER_FINAL,
    ANSWER_COUNT,
};

/* The texts are as in base/rank_report_format.h, or NULL. */
struct rank_report {
    enum report_answer answer;
    char *from_rank, *from_agent;
};

enum collection_stage {
    COLLECTION_IDLE,
    COLLECTION_ASKING,
    COLLECTION_OVERDUE, /* provisional answers are good enough now */
    COLLECTION_INSPECTING,
};

struct report_requests {
    enum report_depth depth;
    int count;
    void (*done[4])(struct job *job); /* room for each function that may ask */
};

struct report_collection {
    enum collection_stage stage;
    int number; /* tells an agent's late answer from one to this collection */
    struct report_requests current, next;
    unsigned answer_counts[ANSWER_COUNT];
    unsigned inspecting_host_count;
};
