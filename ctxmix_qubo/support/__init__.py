"""What any part may use: errors, options, files, threads, progress, text and plots."""
