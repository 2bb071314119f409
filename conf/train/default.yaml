init_from: null  # a model to start from: a folder, exp:NAME, hf:OWNER/NAME or a Leela file. It decides the network's shape
steps: 3000  # unless epochs or minutes is set
epochs: null  # train for this many passes over the training rows
minutes: null  # train for this long, validation included
batch_size: 128  # rows per step, over all processes and passes
accumulation: null  # passes per step in each process; by default as many as memory needs
optimizer: muon  # adamw, or muon for the hidden matrices and AdamW for the rest
lr: 0.005  # AdamW's peak learning rate
muon_lr_scale: 2.0  # Muon's learning rate, as a multiple of lr
weight_decay: 0.01  # on matrices only
schedule: linear  # after the warm-up: linear or cosine down to 0, or constant
warmup: 0.05  # as a share of the steps
clip_norm: 1.0  # the gradient's largest norm, or null
precision: auto  # fp32, bf16, fp16, or auto for the fastest that the device has
compile: null  # compile the network; by default on CUDA, and for long runs on a CPU
seed: 0
log_every: 50  # steps
validate_every: 500
patience: null  # stop after this many validations without a lower loss, and keep the best weights
checkpoint_seconds: 60.0
tensorboard: false  # the same as --track tensorboard
