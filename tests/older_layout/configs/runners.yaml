labels:
  cluster:lab: [lab_00, lab_01]
  cluster:amd-lab: [amd-lab_00]

hardware:
  cluster:lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 2_000_000
  cluster:amd-lab:
    gpus-per-node: 8
    available-cpu-dram-mib: 2_800_000
