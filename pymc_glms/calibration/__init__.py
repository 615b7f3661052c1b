"""Simulation-based calibration: does fitting recover what the priors simulated?"""
