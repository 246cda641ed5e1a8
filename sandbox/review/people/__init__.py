"""People review trials: in what order, what their labels come to, and new cases from them."""
