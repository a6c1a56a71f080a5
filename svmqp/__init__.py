"""Kernel SVM duals that you can read, edit and prove."""
