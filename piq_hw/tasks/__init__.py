"""Task accuracy through `lm-eval`. Only `harness` and `running` need it."""
