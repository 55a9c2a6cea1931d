#!/bin/bash
# A job that outlives its ranks and nodes:  sbatch resilient.sbatch ./heat
#SBATCH --nodes=2 --ntasks-per-node=4
# Without this, Slurm cancels the job when it loses a node.
#SBATCH --no-kill

# mpiexec takes the hosts and the number of ranks from the allocation.
mpiexec --on-failure continue --failure-timeout 10s "$@"
