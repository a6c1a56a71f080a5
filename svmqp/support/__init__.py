"""What every layer may use: errors, input checks, files and display."""
