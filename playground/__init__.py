"""What a person touches: commands, explanations and screens."""
