"""Predictions that follow a subject through time: along a path of predictors, or between states."""
