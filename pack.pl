name(pyrulex).
version('0.1.0').
title('Exact rules from feed-forward neural networks, by binary decision diagrams').
keywords([bdd, 'neural networks', 'rule extraction']).
