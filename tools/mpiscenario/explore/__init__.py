"""mpiscenario explore. command.py has its steps in order."""
