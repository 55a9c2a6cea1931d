#include "core/init/register_subsystems.h"

#include "base/fatal.h"
#include "base/settings.h"
#include "core/checker/checker.h"
#include "core/checkpoint/folder.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/datatype/accessors.h"
#include "core/datatype/predefined.h"
#include "core/deterministic/scheduled_rank.h"
#include "core/dynamic/connect_dispatch.h"
#include "core/dynamic/connected_worlds.h"
#include "core/error/errhandler.h"
#include "core/group/group.h"
#include "core/info/info.h"
#include "core/info/info_env.h"
#include "core/op/op.h"
#include "core/p2p/p2p.h"
#include "core/recovery/agree_instance.h"
#include "core/rma/event_handlers.h"
#include "core/rma/window.h"
#include "core/termination/termination.h"
#include "core/termination/termination_handler.h"

/* MPI_Init's own errors, and those before it, go to this handler too. */
static void choose_initial_handler(void)
{
    static const MPI_Errhandler handlers[] = {[INITIAL_ERRORS_ARE_FATAL] = MPI_ERRORS_ARE_FATAL,
                                              [INITIAL_ERRORS_ABORT] = MPI_ERRORS_ABORT,
                                              [INITIAL_ERRORS_RETURN] = MPI_ERRORS_RETURN};
    char reason[SETTINGS_PROBLEM_BYTES];
    settings_load(reason); /* a bad setting is reported when MPI is initialized */
    errhandler_initial = handlers[settings.initial_errhandler];
}

/* The standard lets a program use some handles, and meet some errors, before it initializes MPI. So these are
 * ready when the library has been loaded. */
__attribute__((constructor)) static void prepare_library(void)
{
    errhandler_predefine();
    info_predefine_environment();
    datatype_predefine_all();
    op_predefine_all();
    group_predefine_empty();
    p2p_predefine_message();
    datatype_register_attributes();
    comm_register_attributes();
    window_register_attributes();
    fatal_report_hook = termination_report_fatal;
    termination_register_error_handlers();
    termination_buffer_output_by_line();
    choose_initial_handler();
    scheduled_rank_attach();
}

void library_connect_chapters(void)
{
    coll_watch_processes();
    agree_instance_register_handlers();
    rma_register_handlers();
    connect_dispatch_register();
    connected_worlds_watch_comms();
    folder_choose();
    if (settings.check)
        checker_watch_messages();
}
