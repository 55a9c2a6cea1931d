/* Tells the launcher which call this process is in, and whom it waits for, so that the user learns where a
 * job that has timed out was stuck. For the service thread. */
#pragma once

void wait_report_send(void);
