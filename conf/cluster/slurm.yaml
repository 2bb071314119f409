# Any Slurm cluster, on CPUs. Copy this file for your own cluster. A setting that you leave out has the value shown here.
# A training job gets `nodes` and `gpus`. Every other job is a data job, and gets one node and no GPU.
backend: slurm  # or the dotted path of your own subclass of chessmill.executors.backend.Backend
partition: null  # by default the cluster's default partition
data_partition: null  # for data jobs; by default `partition`
account: null
nodes: 1  # nodes per training job
gpus: 0  # GPUs per node of a training job
cpus: 4  # CPUs per node
training_cpus: null  # CPUs per node of a training job; by default `cpus`, and at least two per GPU
memory: null  # memory per node, such as 32G
time: "04:00:00"  # the time limit of every job, in a format that sbatch accepts
warning_seconds: 120  # how long before its time limit a job saves its state and requeues itself
max_requeues: 50
setup: []  # bash lines that run at the start of every job, such as `module load cuda`
array_parallel: 32  # how many elements of a job array may run at once
array_size: 1000  # how many elements a job array may have; the cluster's MaxArraySize applies too
local_seconds: 60  # work that takes about this long or less runs locally, without waiting in the queue
retries: 2  # how many times in a row lost tasks are submitted again while none of them finishes
image: null  # an Apptainer image to run every job in
image_options: []  # for `apptainer exec`, such as --bind=/scratch
options: []  # sbatch options for every job, such as --qos=long; they override the settings above
training_options: []  # likewise for training jobs only, such as --gres=gpu:a100:1 or --constraint=a100
data_options: []  # likewise for data jobs only
