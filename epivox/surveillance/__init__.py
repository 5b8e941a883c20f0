"""This package holds the rules of surveillance: what is counted, shown and signalled."""
