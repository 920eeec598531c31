"""Timing scripts, and the plain reference implementations that they compare against."""
