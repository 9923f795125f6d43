"""The statements that change the model."""
