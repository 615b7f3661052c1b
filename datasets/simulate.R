# The tables that Statistical Rethinking (second edition) simulates, drawn with the book's seeds.
# Run `Rscript simulate.R` in this folder. It was last run with R 4.4.3.

save_table <- function(name, ...) {
  write.csv(signif(data.frame(...), 8), paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
}
coin <- function(n, p = 0.5) rbinom(n, 1, p)

set.seed(909)
height <- rnorm(100, 10, 2)
leg <- height * runif(100, 0.4, 0.5)
save_table("legs", height, leg_left = rnorm(100, leg, 0.02), leg_right = rnorm(100, leg, 0.02))

set.seed(71)
h0 <- rnorm(100, 10, 2)
treatment <- rep(0:1, each = 50)
fungus <- coin(100, 0.5 - 0.4 * treatment)
save_table("fungus", h0, h1 = h0 + rnorm(100, 5 - 3 * fungus), treatment, fungus)

set.seed(1977)
people <- NULL
for (year in 1:1000) {
  born <- cbind(age = 0, married = 0, happiness = seq(-2, 2, length.out = 20))
  people <- rbind(people, born)
  people[, "age"] <- people[, "age"] + 1
  free <- people[, "age"] >= 18 & people[, "married"] == 0
  people[free, "married"] <- coin(sum(free), plogis(people[free, "happiness"] - 4))
  people <- people[people[, "age"] <= 65, ]
}
save_table("happiness", people)

set.seed(1)
neighbourhood <- 2 * coin(200) - 1
grandparent <- rnorm(200)
parent <- rnorm(200, grandparent + 2 * neighbourhood)
child <- rnorm(200, parent + 2 * neighbourhood)
save_table("grandparents", child, parent, grandparent, neighbourhood)

set.seed(41)
save_table("noise", y = rnorm(100))

choose_career <- function(scores) sample(3, 1, prob = exp(scores))
set.seed(34302)
save_table("careers_pay", career = replicate(500, choose_career(0.5 * c(1, 2, 5))))

set.seed(1)  # The book sets none.
family_income <- runif(500)
career <- sapply(family_income, function(x) choose_career(0.5 * 1:3 + c(-2, 0, 2) * x))
save_table("careers_family", career, family_income)

set.seed(365)
drinking <- coin(365, 0.2)
save_table("monks", manuscripts = (1 - drinking) * rpois(365, 1), drinking)

set.seed(5005)
tadpoles <- rep(c(5, 10, 25, 35), each = 15)
true_log_odds <- rnorm(60, 1.5, 1.5)
survivors <- rbinom(60, tadpoles, plogis(true_log_odds))
save_table("ponds", pond = 1:60, tadpoles, survivors, true_log_odds)

set.seed(5)
lines <- MASS::mvrnorm(20, c(3.5, -1), rbind(c(1, -0.35), c(-0.35, 0.25)))
set.seed(22)
cafe <- rep(1:20, each = 10)
afternoon <- rep(0:1, 100)
wait <- rnorm(200, lines[cafe, 1] + lines[cafe, 2] * afternoon, 0.5)
save_table("cafes", cafe, afternoon, wait)

set.seed(73)
ability <- rnorm(500)
quarter <- sample(4, 500, replace = TRUE)
education <- rnorm(500, ability + quarter)
luck <- rnorm(500)
z <- function(x) (x - mean(x)) / sd(x)
save_table(
  "wages",
  wage = z(ability + luck), wage_masked = z(0.2 * education - ability + luck),
  education = z(education), quarter = z(quarter)
)

set.seed(501)
noise <- rnorm(1000)
study <- rnorm(1000)
score <- rbinom(1000, 10, plogis(2 + study - 2 * noise))
save_table("homework", score, study, noise, eaten = as.integer(noise > 1))

set.seed(9)
true_cat <- coin(100)
notes <- rpois(100, 5 - 3 * true_cat)
save_table("birdsong", notes, cat = ifelse(coin(100, 0.2) == 1, NA, true_cat), true_cat)

# This column belongs to a downloaded table, so milk.py holds it.
set.seed(63)
cat("The milk table's houses:", sample(rep(1:4, each = 8), 29), "\n")
