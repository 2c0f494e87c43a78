use super::*;

fn named(id: u32, name: &str) -> Superkernel {
    Superkernel { id: ScopeId(id), name: Name::new(name), nodes: Vec::new(), queues: None }
}

#[test]
fn indices_count_up_and_map_back_from_any_thread() {
    let registry = Registry::default();
    assert_eq!(registry.model_id(ModelIndex(0)), None);
    assert_eq!(
        ["48_1", "48_2", "48_1"].map(|id| registry.model_index(&Name::new(id)).unwrap()),
        [0, 1, 0].map(ModelIndex)
    );
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let registry = &registry;
            scope.spawn(move || {
                for id in
                    (0..100).flat_map(|n| [format!("{thread}_{n}"), "common".into()]).map(Name::new)
                {
                    let index = registry.model_index(&id).unwrap();
                    registry.register(index, named(thread, &id));
                    assert_eq!(*registry.model_id(index).unwrap(), id);
                    assert_eq!(*registry.superkernel(&id, ScopeId(thread)).unwrap().name, id);
                }
            });
        }
    });
    assert_eq!(registry.model_count(), 2 + 400 + 1);
}

#[test]
fn a_full_table_aliases_no_model() {
    let registry = Registry::default();
    let index_of = |number: u32| registry.model_index(&Name::new(number.to_string()));
    assert_eq!((0..65_537).filter_map(index_of).count(), 65_535);
    assert_eq!(index_of(65_534), Some(ModelIndex(65_534)));
    assert_eq!(index_of(65_535), None);
    assert_eq!(registry.model_id(ModelIndex(u16::MAX)), None);
}

#[test]
fn an_id_with_other_kernels_gets_another_index_for_its_records() {
    let with = |id, kernel| {
        let node = skprof_formats::data::Node { name: Name::new(kernel), ..Default::default() };
        Superkernel { nodes: vec![node], ..named(id, kernel) }
    };
    let registry = Registry::default();
    let model = registry.model_index(&Name::new("m")).unwrap();
    let order = [(1, "Add"), (2, "Add"), (1, "Mul"), (2, "Div"), (1, "Add"), (1, "Div")];
    let indices = order.map(|(id, it)| registry.register_for_records(model, with(id, it)));
    assert_eq!(indices, [0, 0, 65_534, 65_534, 0, 65_533].map(ModelIndex));

    for ((id, kernel), model) in order.into_iter().zip(indices) {
        let key = SuperkernelKey { model, sk_id: ScopeId(id) };
        let names = registry.model(model).unwrap().names();
        assert_eq!(names.superkernel_label(key), kernel);
        assert_eq!(names.model_label(model), "m");
    }
    assert_eq!(&**registry.superkernel(&Name::new("m"), ScopeId(1)).unwrap().name, "Div");
    assert_eq!(registry.model_count(), 1);
}

#[test]
fn registering_again_replaces_and_a_reader_gets_only_what_changed() {
    let registry = Registry::default();
    let mut seen = Version::default();
    let mut news = || {
        let before = seen;
        let changed = registry.changed_since(&mut seen);
        let models = changed.iter().flat_map(|model| model.names_since(before).models);
        let superkernels = models.flat_map(|(_, model)| model.superkernels);
        superkernels.map(|(_, superkernel)| superkernel.name.to_string()).collect::<Vec<_>>()
    };
    let model = registry.model_index(&Name::new("m")).unwrap();
    registry.register(model, named(2, "other"));
    registry.register(model, named(1, "old"));
    assert_eq!(news(), ["old", "other"]);
    registry.register(model, named(2, "other"));
    assert_eq!(news(), [""; 0]);
    registry.register(model, named(1, "new"));
    assert_eq!(news(), ["new"]);
}

/// A registry with so many models of one superkernel, whose ids are their numbers.
fn with_models(count: u32) -> (Registry, Vec<Name>) {
    let registry = Registry::default();
    let ids: Vec<_> = (0..count).map(|number| Name::new(number.to_string())).collect();
    for id in &ids {
        let nodes = vec![Node { name: Name::new("Add"), ..Node::default() }];
        registry.register(registry.model_index(id).unwrap(), Superkernel { nodes, ..named(0, id) });
    }
    (registry, ids)
}

#[test]
fn equal_nodes_are_stored_once() {
    let (registry, ids) = with_models(2);
    let [a, b] = [0, 1].map(|model| registry.superkernel(&ids[model], ScopeId(0)).unwrap());
    assert!(Arc::ptr_eq(&a.nodes, &b.nodes) && a.name != b.name);
}

#[test]
fn released_names_go_in_time_unless_they_were_lent_or_registered_again() {
    let (registry, ids) = with_models(20);
    let name_of = |found: Option<StoredSuperkernel>| Arc::downgrade(&found.unwrap().name);
    let lent = name_of(registry.lend_superkernel(&ids[0], ScopeId(0)));
    let copied = name_of(registry.superkernel(&ids[1], ScopeId(0)));
    let now = Instant::now();
    for id in &ids {
        registry.release(id, now);
    }
    registry.register(ModelIndex(2), named(1, "again"));
    assert_eq!(registry.models().len(), 20);

    registry.let_go_of_released(now + KEPT_AFTER_RELEASE);
    let left: Vec<_> = registry.models().iter().map(|model| model.index.0).collect();
    assert_eq!(left, [2].into_iter().chain(4..20).collect::<Vec<_>>());
    assert_eq!((lent.strong_count(), copied.strong_count()), (1, 0));
    assert_eq!(registry.model_id(ModelIndex(1)).as_deref(), Some(&ids[1]));
}

#[test]
fn a_graph_comes_back_as_it_was_given() {
    let workload = skprof_sim::Workload::default();
    let graph = skprof_formats::simulated::workload_graph(&workload.graphs()[0]);
    let (registry, _) = with_models(1);
    registry.set_graph(ModelIndex(0), graph.clone());
    let names = registry.model(ModelIndex(0)).unwrap().names();
    assert_eq!(names.models[&ModelIndex(0)].graph.as_deref(), Some(&graph));
}
