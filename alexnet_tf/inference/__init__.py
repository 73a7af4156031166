"""Using a trained run: scores, predictions, features and SavedModels."""
