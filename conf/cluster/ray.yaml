# The Ray cluster at RAY_ADDRESS, or else one on this machine; see docs/how-to/ray.md.
backend: ray
processes: 1  # of one training, on all nodes together
gpu: null  # whether each of them gets a GPU; by default, if the cluster has any
cpus: null  # the cores of each; by default up to 4, as far as the nodes have them
retries: 3  # how often a task or a training starts again after its worker has died
parallel_points: 4  # how many points of a sweep run at once
