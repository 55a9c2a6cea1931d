/* Tells the launcher which call this process is in and what it waits for, in the form of
 * base/rank_report_format.h. For the service thread. */
#pragma once

void wait_report_send(void);
