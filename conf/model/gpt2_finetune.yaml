# @package _global_
model:
  _target_: chessmill.models.gpt2_finetune.Gpt2Finetune
  size: small  # tiny, small, medium, large (1, 2, 4 or all blocks) or published; it fills the next three settings
  layers: null  # how many of the first blocks to keep
  trim_vocabulary: null  # keep only the tokens that chess text can have
  dropout: null
encoding:
  _target_: chessmill.dataset.encodings.gpt2_finetune.PromptEncoding
  extra_columns: []
  max_length: 128  # tokens
  pretrained: openai-community/gpt2  # a causal language model's name on the Hugging Face Hub, or its folder
  conditioned: false  # begin the prompt with the rating of the side to move and the game's result
train:
  optimizer: adamw
  lr: 0.0003  # for the small sizes; experiment=gpt2_finetune has the published settings
