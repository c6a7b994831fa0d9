"""ECLAIRE (Espinosa Zarlenga, Shams and Jamnik, 2021): a vote of rules from every hidden layer."""
