# The cluster profile of the pool `lab`. Its launcher fills in the variables and saves it as srtslurm.yaml.
cluster: lab
default_partition: gpu
default_time_limit: "2:00:00"
gpus_per_node: 8
use_segment_sbatch_directive: false

default_mounts:
  /shared/huggingface: /huggingface

containers:
  "${IMAGE}": ${SQUASH_FILE}
