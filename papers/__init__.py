"""The experiments of Data Shapley and QII, through dataworth's public interface.

An experiment is a module with three functions. `measure(seed, **options)` gives one seed's points
as a table of `case`, `series`, `x` and `y`. `claims(data)` states what those points should show,
and `draw(points)` plots the points of all seeds.
"""
