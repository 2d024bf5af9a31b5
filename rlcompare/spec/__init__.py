"""What the user asks for, validated: studies, presets and the shared settings."""
