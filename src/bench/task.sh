#!/usr/bin/env bash
# One trial of a latentloc benchmark, as a task of a Slurm job array.
# $1 lists the trials' commands, one a line, and $2 is the number of those before this array's.
# A requeued task starts here again, and its command resumes from the checkpoint.

command=$(sed -n "$(($2 + SLURM_ARRAY_TASK_ID + 1))p" "$1")
out_of_time=false
eval "exec $command" &
trial=$!
# Slurm sends USR1 to this shell shortly before the time limit, and TERM to pre-empt or cancel.
trap 'out_of_time=true; kill -USR1 "$trial"' USR1
trap 'kill -TERM "$trial"' TERM

# A trapped signal ends the wait early.
while kill -0 "$trial" 2>/dev/null; do wait "$trial"; done
wait "$trial"
status=$?

# After pre-emption Slurm requeues by itself, and after scancel no one should.
if ((status == 75)) && $out_of_time && ((${SLURM_RESTART_COUNT:-0} < 100)); then
  # Slurm ends this shell as it requeues. Ending first could get the requeued job marked as failed.
  # One task's SLURM_JOB_ID is the array's own, which would requeue every task.
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" && exec sleep 60
fi
exit "$status"
