"""One module for each subcommand, named after it, with the click command as `command`."""
