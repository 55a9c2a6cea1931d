#include "base/signal_abbreviation.h"

#include "base/compiler.h"

#include <signal.h>
#include <stddef.h>

#define NAME(name) [SIG##name] = #name

const char *signal_abbreviation(int signal)
{
    static const char *const names[] = {
        NAME(HUP),  NAME(INT),    NAME(QUIT), NAME(ILL),   NAME(TRAP), NAME(ABRT), NAME(BUS),  NAME(FPE),
        NAME(KILL), NAME(USR1),   NAME(SEGV), NAME(USR2),  NAME(PIPE), NAME(ALRM), NAME(TERM), NAME(STKFLT),
        NAME(CHLD), NAME(CONT),   NAME(STOP), NAME(TSTP),  NAME(TTIN), NAME(TTOU), NAME(URG),  NAME(XCPU),
        NAME(XFSZ), NAME(VTALRM), NAME(PROF), NAME(WINCH), NAME(POLL), NAME(PWR),  NAME(SYS)};
    return signal > 0 && (size_t)signal < array_length(names) ? names[signal] : NULL;
}
