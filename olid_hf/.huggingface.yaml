# Without `import olid_hf`, load_dataset("olid_hf") takes this folder for a data folder when it is
# run beside it, and would load the default model's JSON files as rows. This makes it fail instead.
configs:
  - config_name: default
    data_files: run `import olid_hf` before load_dataset
