"""Dask as another way to hold and add up blocks of rows. No mathematics lives here.

The estimators load `data` and `predicting` when they are given a Dask collection.
"""
