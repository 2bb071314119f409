# Distil a network: its policy and its value become the labels. It runs on a GPU if there is one.
name: model
model: null  # a model's folder, exp:NAME, hf:OWNER/NAME or a Leela weights file
target_temperature: 0.04  # give it the student's model.target_temperature, so that the target is the teacher's policy
relabel: false  # also label imported positions that came with a label
