#!/bin/bash
# Runs a search that quits, jobs with ranks that crash and freeze, and solvers that survive the loss of ranks and hosts.
set -uo pipefail
here=$(dirname "$(realpath "$0")")
if (($# == 0)) && [[ -x $here/heat ]]; then # installed, in lib/exeunt/examples
    PATH=${here%/*/*/*}/bin:$here:$PATH
else
    build=$(realpath "${1:?usage: demo.sh BUILD_DIR}") || exit 2
    PATH=$build/bin:$build/examples:$PATH
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder" || exit 1
surprises=0

show() {
    local expected=$1 word status
    printf '\n%s\n$' "$2"
    for word in "${@:3}"; do
        if [[ $word == *' '* ]]; then printf " '%s'" "$word"; else printf ' %s' "$word"; fi
    done
    echo
    "${@:3}" 2>&1 </dev/null | tee output
    status=$?
    echo "exit status $status"
    ((status == expected)) || surprises=1
}

show 0 'Four ranks search. The one that finds the answer calls MPIX_Quit, and the job succeeds.' \
    mpiexec -n 4 search answer.txt
show 0 'Its file was still in a buffer when it quit.' cat answer.txt
show 139 'A rank crashes. The others are ended, and the verdict names the cause.' \
    mpiexec -n 4 --inject 'signal name=SEGV rank=2 at=MPI_Sendrecv:500' heat
show 125 'A rank freezes. The heartbeats find it.' \
    mpiexec -n 4 --failure-timeout 1s --inject 'freeze rank=1 at=MPI_Sendrecv:500' heat
show 0 'The same solver, undisturbed.' mpiexec -n 4 heat
show 0 'Now it may go on after a failure. It loses a rank and gets the same answer.' \
    mpiexec -n 4 --on-failure continue --inject 'kill rank=2 at=MPI_Sendrecv:500' heat
show 0 'Another solver, undisturbed. It has nine lines for checkpoints, and none for recovery.' mpiexec -n 4 wave
grep '^sum' output >undisturbed
show 0 'It loses a rank, and later a host. Each time all ranks restart from the last checkpoint.' \
    mpiexec -n 4 --launcher fork -host a:2,b:2,c:2 --spare-hosts 1 --on-failure restart --checkpoint-every 0 \
    --inject 'kill rank=1 at=MPI_Sendrecv:200' --inject 'kill-host rank=2 at=MPI_Sendrecv:300' wave
grep '^sum' output >disturbed
show 0 'The two answers are the same, to the bit.' diff --report-identical-files undisturbed disturbed
exit $surprises
