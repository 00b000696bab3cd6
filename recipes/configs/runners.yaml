labels:
  b200: [b200-lab_00, b200-lab_01]
  cluster:b200-lab: [b200-lab_00, b200-lab_01]
  cluster:mi355x-lab: [mi355x-lab_00]
  cluster:lab: [lab_00, lab_01]

# A job takes its partition, mounts, time limit and fabric from the record of its runner's cluster.
clusters:
  b200-lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 2_000_000
    slurm:
      partition: gpu
      account: benchmarks
      volumes:
        hf-hub-cache: {path: /shared/huggingface/hub}
      srt-slurm:
        default-time-limit: "4:00:00"
        segment-directive: false
        volume-mounts:
          hf-hub-cache: /hf_hub_cache
        fabric:
          rdma-devices: [mlx5_0, mlx5_1, mlx5_2, mlx5_3]
          socket-ifname: [eth0]
  mi355x-lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 2_800_000
    slurm:
      partition: amd
      srt-slurm:
        single-node-time-limit: 120
        mounts:
          /dev/kfd: /dev/kfd
          /dev/dri: /dev/dri
  # The pool of older-master.yaml, whose profile is runners/srt-slurm/lab.yaml.
  lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 2_000_000
