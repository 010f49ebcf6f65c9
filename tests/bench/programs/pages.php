<?php
// Builds, serialises and renders small pages.
mt_srand(1);
$total = 0;
for ($page = 0; $page < 4000; $page++) {
    $rows = [];
    for ($i = 0; $i < 150; $i++) {
        $rows[] = ['id' => $i, 'title' => 'item <' . mt_rand(0, 9999) . '>', 'tags' => range(0, $i % 5)];
    }
    $html = '';
    foreach (unserialize(serialize($rows)) as $row) {
        $html .= '<li>' . htmlspecialchars($row['title']) . implode(',', $row['tags']) . '</li>';
    }
    $total += strlen($html);
}
echo $total, "\n";
