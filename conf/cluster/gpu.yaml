# Training on one GPU, and the data stages on CPU nodes. slurm.yaml explains every setting.
partition: gpu
data_partition: cpu
gpus: 1
cpus: 8
memory: 32G
time: "12:00:00"
