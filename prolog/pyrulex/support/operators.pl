:- module(pyrulex_operators,
          [ op(700, xfx, in),
            op(710, fy, not),
            op(710, fy, ~),
            op(720, xfy, and),
            op(720, xfy, &),
            op(730, xfy, or),
            op(740, xfy, implies),
            op(750, xfy, iff),
            op(1060, xfy, <->)
          ]).

/** <module> The operators of constraints

`|` and `->` keep their standard priorities, so they need parentheses inside
an argument.
*/
