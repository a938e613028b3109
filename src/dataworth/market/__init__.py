"""Payouts: screening, shares, money, statements and their verification."""
