/* Keeps the faults of a quitter's other threads from killing the process (QUIT-23). Those threads compute on
 * while the exit handlers free what they read, as an OpenMP team does with a static table. They cannot simply
 * be stopped, since a handler may join one, or need a lock that one holds. */
#pragma once

/* For the thread that quits, once. From now on another thread that faults ends alone. */
void sibling_faults_contain(void);

/* For a thread of the library that is to run exit handlers. It has all signals blocked, with which a fault in
 * one of them would bypass the application's crash reporter. */
void sibling_faults_unblock(void);
