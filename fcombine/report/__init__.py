"""Reports: should we combine, and with which rule?"""
